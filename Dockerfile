FROM python:3.13-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-dejavu-core fonts-liberation fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY agent agent
COPY bot bot
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 10001 threadpad \
    && install -d -o threadpad -m 700 /data

USER 10001
WORKDIR /data
VOLUME /data
ENV XDG_DATA_HOME=/data PORT=3000
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$PORT/healthz')"
ENTRYPOINT ["threadpad"]
CMD ["serve"]
