FROM python:3.13-slim
COPY . /sayso
RUN pip install --no-cache-dir --constraint /sayso/constraints.txt /sayso && useradd --create-home sayso
USER sayso
# Mount or copy your agent here.
WORKDIR /app
ENV HOST=0.0.0.0
CMD ["sayso", "web"]
