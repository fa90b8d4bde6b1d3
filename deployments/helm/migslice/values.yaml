webhook:
  # How long the API server waits for the webhook before it refuses a MIG pod.
  timeoutSeconds: 10
