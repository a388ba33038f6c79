# Added to compose.yaml, it gives the worker every GPU. Set WORKERS=1: two would share the cards.
services:
  worker:
    build:
      args: {TORCH: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
