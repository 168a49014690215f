"""Running failed jobs again: at a person's word, by the policy, or only on paper, to see what the policy would do."""
