# WordPress behind canonry. Put your domain in canonry.toml and DB_PASSWORD=... in .env, then:
#   docker compose up --detach
services:
  canonry:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    ports:
      - "80:8080"
      - "443:8443"
      - "127.0.0.1:9090:9090"
    volumes:
      - ./canonry.toml:/etc/canonry/canonry.toml:ro
      - canonry:/var/lib/canonry
    networks: [front]
    depends_on: [wordpress]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s
    restart: unless-stopped

  # The image already honours X-Forwarded-Proto and X-Forwarded-For.
  wordpress:
    image: wordpress:6-apache
    environment:
      WORDPRESS_DB_HOST: database
      WORDPRESS_DB_NAME: wordpress
      WORDPRESS_DB_USER: wordpress
      WORDPRESS_DB_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD in .env}
    volumes:
      - wordpress:/var/www/html
    networks: [front, back]
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

  database:
    image: mariadb:11.4
    environment:
      MARIADB_DATABASE: wordpress
      MARIADB_USER: wordpress
      MARIADB_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD in .env}
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - database:/var/lib/mysql
    networks: [back]
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 10s
      start_period: 30s
    restart: unless-stopped

networks:
  front:
  back:
    internal: true

volumes:
  canonry:
  wordpress:
  database:
