FROM python:3.11-slim-bookworm AS source
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY reactor reactor

# What the released image runs. It leaves out the lab, which only the demo and the tests use.
FROM source AS build
RUN rm -r reactor/lab \
    && python3 -m venv /opt/reactor \
    && /opt/reactor/bin/pip install --no-cache-dir --constraint constraints.txt '.[msk]' \
    && /opt/reactor/bin/pip uninstall --yes pip setuptools

# The cluster of docker-compose.yml. It is for trying reactor out, and no part of a release.
FROM source AS lab
RUN python3 -m venv /opt/lab \
    && /opt/lab/bin/pip install --no-cache-dir --constraint constraints.txt '.[lab]' \
    && /opt/lab/bin/python -m reactor.lab.compose_cluster install /opt/lab/bin \
    && rm -rf /root/.cache \
    && install -d -o 65532 -g 65532 /kube
ENV PATH=/opt/lab/bin:$PATH HOME=/tmp KUBECONFIG=/kube/config
USER 65532:65532
CMD ["python", "-m", "reactor.lab.compose_cluster", "serve", "/kube"]

# The released image.
FROM python:3.11-slim-bookworm
COPY --from=build /opt/reactor /opt/reactor
ENV PATH=/opt/reactor/bin:$PATH REACTOR_HTTP_ADDRESS=:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["reactor"]
CMD ["run"]
