# docs/kubernetes.md is the guide to this chart.

# Build the project's Dockerfile, and push the image where your nodes can pull it.
image:
  repository: sandgate
  tag: latest
  pullPolicy: "" # empty leaves the choice to the cluster
imagePullSecrets: [] # such as {name: registry}

# The gateway's configuration file, as docs/configuration.md describes it. The chart sets
# state_dir and the listeners, and a template with no host makes Pods in this namespace.
# It is stored in a ConfigMap, so give tokens by token_file or token_env.
config:
  log:
    format: json
  limits:
    keep_jobs_on_stop: true # jobs run on through an upgrade
  templates:
    - name: debian
      image: debian:stable-slim

# Names of Secrets to mount. Each key becomes the file /secrets/NAME/KEY.
secrets: []

# The gateway's variables, as in a Pod. Use valueFrom.secretKeyRef for a token_env.
env: []

tls:
  # Without TLS, tokens travel in the clear. Turn it off only behind a mesh or a proxy that encrypts.
  enabled: true
  # A Secret with tls.crt and tls.key. The default is the Service's name with -tls.
  secretName: ""

ssh:
  enabled: true

service:
  type: ClusterIP
  httpPort: 7420
  sshPort: 7422
  annotations: {}

# The volume for tokens, keys, checkpoints and the record. It outlasts helm uninstall.
state:
  size: 20Gi
  storageClass: "" # empty means the cluster's default
  existingClaim: ""

# Lets every Pod but a sandbox connect to the gateway.
networkPolicy:
  enabled: true
  # Replaces that rule with peers of your own, such as the ipBlock of a load balancer.
  from: []

resources:
  requests:
    cpu: 250m
    memory: 256Mi

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
