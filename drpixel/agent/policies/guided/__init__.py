"""The guided policy, in which rules choose where to look and a small model only reads."""
