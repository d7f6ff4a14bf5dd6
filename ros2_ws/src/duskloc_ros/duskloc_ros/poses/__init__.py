"""The way out: from the localizer's estimates to poses, `map → odom` and pictures."""
