"""What each area's analysis finds wrong, and the rows of the problems that dashboards/problems/ gathers it into."""
