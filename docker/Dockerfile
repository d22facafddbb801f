# From the repository's root: docker build --file docker/Dockerfile --tag llmkg .
FROM python:3.11.16-slim-trixie AS base

FROM base AS build
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_SYSTEM_CERTS=1
WORKDIR /source
RUN python -m pip install --no-cache-dir uv==0.14.0 && python -m venv --without-pip /opt/llmkg

# A build from PyTorch's own index. Left empty, it is PyPI's, which brings CUDA with it.
ARG TORCH_BACKEND=cpu
COPY pyproject.toml requirements.lock ./
# As constraints, the lock pins every version and adds neither development tools nor CUDA.
RUN --mount=type=cache,target=/root/.cache/uv \
    uv pip install --python /opt/llmkg/bin/python \
        ${TORCH_BACKEND:+"--torch-backend=$TORCH_BACKEND"} \
        --requirements pyproject.toml --constraints requirements.lock

COPY . .
RUN uv pip install --python /opt/llmkg/bin/python --no-deps --build-constraints requirements.lock .

FROM base
# A new named volume takes the owner of the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home llmkg \
    && install --directory --owner llmkg --group llmkg --mode 700 /workspace /cache
COPY --from=build /opt/llmkg /opt/llmkg
ENV PATH=/opt/llmkg/bin:$PATH \
    LLMKG_DATA_DIR=/workspace \
    LLMKG_CACHE_DIR=/cache/llmkg \
    HF_HOME=/cache/huggingface \
    NUMBA_CACHE_DIR=/cache/numba \
    HF_HUB_DISABLE_TELEMETRY=1 \
    DO_NOT_TRACK=1
USER 10001:10001
WORKDIR /graphs
HEALTHCHECK --interval=5m --timeout=2m --retries=2 CMD ["llmkg", "doctor"]
ENTRYPOINT ["llmkg"]
CMD ["--help"]
