FROM python:3.13-slim

COPY requirements.txt /source/
RUN pip install --no-cache-dir --no-deps -r /source/requirements.txt

COPY pyproject.toml README.md LICENSE /source/
COPY ciwatch /source/ciwatch
COPY dashboards /source/dashboards
COPY ingest /source/ingest
COPY templates /source/templates
COPY docs/figures.md /source/docs/
RUN pip install --no-cache-dir --no-deps /source \
    && useradd --system --create-home --home-dir /data ciwatch

USER ciwatch
ENV CIWATCH_HOME=/data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["ciwatch"]
CMD ["up", "--host", "0.0.0.0"]
