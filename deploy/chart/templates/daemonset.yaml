apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ccm-linode
  namespace: {{ .Values.namespace | quote }}
  labels:
    app: ccm-linode
spec:
  selector:
    matchLabels:
      app: ccm-linode
  template:
    metadata:
      labels:
        app: ccm-linode
    spec:
      serviceAccountName: ccm-linode
      # It must run before the cluster has a pod network or DNS.
      hostNetwork: true
      dnsPolicy: Default
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: ccm-linode
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - --secure-port=10253
            {{- range $name, $flag := dict "node" "node" "nodeLifecycle" "node-lifecycle" "service" "service" }}
            {{- if not (get $.Values.controllers $name).enabled }}
            - --disable-{{ $flag }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range $name, $key := dict "LINODE_API_TOKEN" .Values.secretRef.apiTokenRef "LINODE_REGION" .Values.secretRef.regionRef }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.secretRef.name }}, key: {{ quote $key }}}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
