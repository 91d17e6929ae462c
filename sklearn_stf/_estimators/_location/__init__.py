"""Place recognition with a forest on whole frames."""
