"""The pages of Settings. The gate lets only administrators reach them."""
