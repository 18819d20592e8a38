apiVersion: v1
kind: Config
current-context: mini
contexts:
  - name: mini
    context: {cluster: mini, user: admin}
clusters:
  - name: mini
    cluster: {server: "https://127.0.0.1", certificate-authority: /var/lib/pki/ca.crt}
users:
  - name: admin
    user: {client-certificate: /var/lib/pki/node.crt, client-key: /var/lib/pki/node.key}
