{{- /*
Helm never upgrades a chart's crds/, and cannot create a CRD and its objects in one release. So a
Job runs `federation install`, the same under every tool. It may delete nothing.
*/ -}}

{{- define "federation.installerPod" -}}
serviceAccountName: federation-installer
restartPolicy: Never
{{ include "federation.pod" . }}
containers:
  - name: install
    {{- include "federation.container" . | nindent 4 }}
    args:
      - install
      - --kubefed-namespace={{ .Release.Namespace }}
      - --scope={{ .Values.scope }}
      {{- range .Values.types }}
      - {{ printf "--type=%s" . | toJson }}
      {{- end }}
    resources: {{- toYaml .Values.resources | nindent 6 }}
    volumeMounts:
      - name: tmp
        mountPath: /tmp
volumes: {{- include "federation.tmp" . | nindent 2 }}
{{- end }}

{{- define "federation.installerRules" -}}
- apiGroups: [core.kubefed.io]
  resources: [kubefedconfigs, federatedtypeconfigs]
  verbs: [get, list, create, patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- if .Values.types }}
# A listed type may exist only in the members.
- apiGroups: [core.kubefed.io]
  resources: [kubefedclusters]
  verbs: [list]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "federation.installerClusterRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, create, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [orphan.federation.k8s.io]
  verbs: [get, create, patch]
# Stored resources are checked against a schema before it is upgraded.
- apiGroups: {{ toJson .Values.federatedGroups }}
  resources: ["*"]
  verbs: [list]
# The rest is for noticing a KubeFed that still runs.
- apiGroups: [core.kubefed.io]
  resources: [kubefedconfigs]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list]
- apiGroups: [""]
  resources: [configmaps, endpoints]
  resourceNames: [kubefed-controller-manager]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
{{- end }}

{{- if .Values.install.enabled }}
{{- $pod := include "federation.installerPod" . }}
{{- /* A Job cannot be edited, so each change makes a new one. */}}
{{- $name := printf "federation-install-%s" (print $pod .Chart.Version | sha256sum | trunc 8) }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "federation.metadata" (list . $name) | nindent 2 }}
spec:
  backoffLimit: 10
  template:
    metadata:
      labels:
        app.kubernetes.io/name: federation
        app.kubernetes.io/component: installer
    spec: {{- $pod | nindent 6 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "federation.metadata" (list . "federation-installer") | nindent 2 }}
{{- include "federation.grant" (list . "Role" "federation-installer" (include "federation.installerRules" .)) }}
{{- include "federation.grant" (list . "ClusterRole" "federation-installer" (include "federation.installerClusterRules" .)) }}
{{- end }}
