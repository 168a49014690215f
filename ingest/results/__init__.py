"""From stored bytes to rows: sessions, failures and measurements."""
