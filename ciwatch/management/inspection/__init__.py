"""The parts of `ciwatch inspect`: reading its files, and showing what they hold as JSON or as text."""
