# A laptop: pages are found by their text and read by a small model in process.
profile: cpu
