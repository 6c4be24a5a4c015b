# The full image, for a home server or a NAS: one container, one volume. See docs/deploy.md.
name: queqiao-home

services:
  queqiao:
    image: queqiao:full
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: full}
    restart: unless-stopped
    stop_grace_period: 90s
    environment:
      QUEQIAO_PUBLIC_URL: ${PUBLIC_URL:?set it to where browsers reach the console, such as http://192.168.1.5:8080}
      PUID: ${PUID:-}
      PGID: ${PGID:-}
    ports: ["8080:8080"]
    volumes:
      - data:/data
      # A folder with mcp_config.json and, if you like, .env:
      # - ./config:/config:ro

volumes:
  data:
