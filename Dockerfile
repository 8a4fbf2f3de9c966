FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY reactor reactor
RUN rm -r reactor/lab \
    && python3 -m venv /opt/reactor \
    && /opt/reactor/bin/pip install --no-cache-dir --constraint constraints.txt '.[msk]' \
    && /opt/reactor/bin/pip uninstall --yes pip setuptools

FROM python:3.11-slim-bookworm
COPY --from=build /opt/reactor /opt/reactor
ENV PATH=/opt/reactor/bin:$PATH REACTOR_HTTP_ADDRESS=:8080
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["reactor"]
CMD ["run"]
