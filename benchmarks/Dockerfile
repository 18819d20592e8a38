# The peers at their best: the wheels and the installer are mounted and never copied, the installer
# keeps its cache, the code comes last, and the bytecode is compiled in parallel as packjob's is.
ARG BASE

FROM $BASE AS downloads
ARG ROUND
RUN --mount=source=wheels,target=/wheels --mount=source=uv,target=/uv true

FROM $BASE AS uv
ARG ROUND
RUN --mount=source=wheels,target=/wheels --mount=source=uv,target=/uv \
    --mount=source=requirements.txt,target=/requirements.txt \
    --mount=type=cache,id=uv-$ROUND,target=/cache \
    /uv pip install --system --cache-dir /cache --link-mode copy -r /requirements.txt \
    && python -m compileall -qq -j0 -x /tests/ --invalidation-mode unchecked-hash \
        /opt/env/lib/python3.12/site-packages
COPY train.py /work/

FROM $BASE AS pip
ARG ROUND
RUN --mount=source=wheels,target=/wheels \
    --mount=source=requirements.txt,target=/requirements.txt \
    --mount=type=cache,id=pip-$ROUND,target=/cache \
    python "$(echo /wheels/pip-*.whl)/pip" install --cache-dir /cache --no-compile -r /requirements.txt \
    && python -m compileall -qq -j0 -x /tests/ --invalidation-mode unchecked-hash \
        /opt/env/lib/python3.12/site-packages
COPY train.py /work/
