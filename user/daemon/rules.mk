# libresolv decodes base64, for HTTP's basic authentication.

LIBRARIES += -levent_extra -levent_core -lresolv
