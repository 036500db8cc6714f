"""Removes what versus made in a Docker engine and nothing uses."""

import time
from collections.abc import Iterator
from contextlib import suppress

from docker.errors import APIError

from versus.runtimes.docker.client import LABEL, DockerClient, doing
from versus.runtimes.locks import owner_is_dead

_ABANDONED_SECONDS = 24 * 3600


def remove_from(client: DockerClient) -> Iterator[str]:
    """Docker itself refuses to remove an image or a volume that a container uses."""
    api, ours = client.api, {"label": LABEL}
    with doing("clean up"):
        for container in api.containers(all=True, filters=ours):
            # A user's own container inherits the label from our image, with a requirement for its value.
            name = container["Labels"][LABEL]
            stale = container["State"] == "created" and time.time() - container["Created"] > _ABANDONED_SECONDS
            if owner_is_dead(name) or (stale and name.rpartition("-")[2].isdigit()):
                client.remove(container["Id"])
                yield f"container {container['Id'][:12]}"
        for image in api.images(filters=ours):
            for tag in (tag for tag in image["RepoTags"] or () if tag.startswith("versus-wheel:")):
                with suppress(APIError):
                    api.remove_image(tag)
                    yield f"image {tag} ({image['Labels'][LABEL]})"
        for volume in api.volumes(filters=ours)["Volumes"] or ():
            with suppress(APIError):
                api.remove_volume(volume["Name"])
                yield f"volume {volume['Name']}"
