"""What needs a person. Every area publishes findings here; the home page and alerts read them."""
