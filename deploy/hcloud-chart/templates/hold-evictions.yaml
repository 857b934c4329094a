{{- include "ccm.holdEvictions" (include "hcloud.settings" . | fromJson) }}
