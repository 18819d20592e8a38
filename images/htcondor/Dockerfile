# packjob adds the packages to the build's context, so the build needs no base image and no network.
FROM scratch
ADD essential.tar.gz /
COPY install packages /packages/
RUN sh /packages/install
COPY root /
RUN chmod +x /usr/local/bin/* && useradd --create-home --shell /bin/bash --password '*' researcher
