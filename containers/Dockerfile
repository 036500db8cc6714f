# The image for a wheel target under `--run-in docker`. versus unpacks the wheels on the host, for the
# base image's Python, into site/, so this build needs no network and runs no command.
ARG BASE
FROM ${BASE}
COPY site /opt/versus/site
ENV PYTHONPATH=/opt/versus/site
