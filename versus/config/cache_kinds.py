"""The words of --timing-cache for the warm caches that are not a file of the team's."""

OWN_CACHE = "warm"
"""Each build fills a cache for itself."""
SHARED_CACHE = "shared"
"""All models of a run fill one cache on each target."""
