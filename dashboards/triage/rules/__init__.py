"""From a fault and its record to a label. Nothing here reads the database; assessment.py has the order."""
