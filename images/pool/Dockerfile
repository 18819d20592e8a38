# What the mini clusters share. packjob adds one cluster's `root` and packages to the build's
# context, so the build needs no base image and no network.
FROM scratch
ADD essential.tar.gz /
COPY install packages/essential /packages/
RUN sh /packages/install essential
ADD conda.tar.gz /
COPY install packages/others /packages/
RUN sh /packages/install others
COPY root /
RUN chmod +x /usr/local/bin/* && useradd --create-home --shell /bin/bash --password '*' researcher \
    && touch /etc/localtime # Apptainer binds it
