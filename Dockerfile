FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/setpoint && /opt/setpoint/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
COPY --from=build /opt/setpoint /opt/setpoint
RUN useradd --uid 10001 --create-home setpoint && install -d -o setpoint -m 700 /data
ENV PATH=/opt/setpoint/bin:$PATH PYTHONUNBUFFERED=1 SETPOINT_DATA_DIR=/data
USER 10001
WORKDIR /home/setpoint
# Used in embedded mode only.
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["setpoint"]
CMD ["serve", "--host", "0.0.0.0"]
