"""The quarantine as people see and change it. Its rules are in flaky/quarantine/; this adds owners and forms."""
