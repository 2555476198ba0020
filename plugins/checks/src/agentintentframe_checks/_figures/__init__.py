"""Find the figures in an answer that none of its sources state."""
