{{- range $name, $workload := include "queqiao.workloads" . | fromYaml }}
{{- $labels := include "queqiao.labels" (list $ $name) }}
{{- $tlsFiles := include "queqiao.tlsFiles" (list $ $workload.role) | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $workload.autoscaling.enabled }}
  replicas: {{ $workload.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      # Covers the pause below and a drain of 40 s.
      terminationGracePeriodSeconds: 50
      automountServiceAccountToken: false
      # A Service named queqiao-api would otherwise set variables that look like flags.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $workload.nodeSelector }}
      tolerations: {{ toJson $workload.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $workload.role }}
          image: {{ $workload.image | default $.Values.image | required "image is required" | quote }}
          args: [{{ $workload.role }}]
          env: {{- include "queqiao.environment" (list $ $workload) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if eq $workload.role "registry" }}
            - {name: grpc, containerPort: 9090}
            {{- end }}
            {{- if $.Values.metrics.enabled }}
            - {name: metrics, containerPort: 9464}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if has $workload.role (list "api" "registry") }}
          lifecycle:
            # Lets the Service forget this pod before it stops listening.
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson $workload.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if $workload.foldersClaim }}
            - {name: folders, mountPath: /folders}
            {{- end }}
            {{- range $peer, $_ := $tlsFiles }}
            - {name: tls-{{ $peer }}, mountPath: /tls/{{ $peer }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $workload.foldersClaim }}
        - {name: folders, persistentVolumeClaim: {claimName: {{ $workload.foldersClaim | quote }}}}
        {{- end }}
        {{- range $peer, $files := $tlsFiles }}
        - name: tls-{{ $peer }}
          secret:
            secretName: {{ get $.Values.tls $peer }}
            items:
              {{- range $files }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
{{- end }}
