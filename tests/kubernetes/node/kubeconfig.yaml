apiVersion: v1
kind: Config
current-context: node
contexts:
  - {name: node, context: {cluster: node, user: admin}}
users:
  - {name: admin, user: {token: "@TOKEN@"}}
clusters:
  - name: node
    cluster:
      server: https://@ADDRESS@:6443
      certificate-authority: "@FOLDER@/certificates/apiserver.crt"
