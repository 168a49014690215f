"""What ciwatch itself is doing. It reads from every other folder, and none reads from it."""
