"""Which commit, package or machine broke it. The rules are pure; the rest gathers their facts."""
