"""What all pages and reports share."""
