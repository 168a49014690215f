#!/usr/bin/env python3
from ciwatch.cli import main

if __name__ == "__main__":
    main()
