"""Settings: running ciwatch from the browser."""
