{{- include "ccm.holdEvictions" (include "ccm.settings" . | fromJson) }}
