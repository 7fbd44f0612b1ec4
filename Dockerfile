FROM python:3.12-slim
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN pip install --no-cache-dir /src && rm -rf /src && useradd --create-home roadpulse
USER roadpulse
ENV NUMBA_CACHE_DIR=/home/roadpulse/.numba
ENTRYPOINT ["roadpulse"]
