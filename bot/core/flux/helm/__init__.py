"""What helm-controller and source-controller do around helm."""
