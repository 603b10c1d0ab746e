"""All that the App does with GitHub. `webhooks` and `sweep` make jobs, and `reviewer` carries one out."""
