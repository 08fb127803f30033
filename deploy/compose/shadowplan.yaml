trustRoots: /data/trust-roots.json
baseline: /data/baseline.yaml
candidates: /data/candidates
http:
  listen: 0.0.0.0:9464
  publicUrl: http://localhost:9464
  token: {env: SHADOWPLAN_TOKEN}
