web: HOST=0.0.0.0 preflux serve
