"""Page-native deep research."""
