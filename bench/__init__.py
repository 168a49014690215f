"""Speed, memory and accuracy, measured. `./run bench` lists them; docs/performance.md has the results."""
