# shellcheck shell=bash
# The readiness probe under OrderedReady. A later pod is not made until this one is
# ready, so while one is missing, this one must not wait for a quorum.
wget -Yoff -qO- http://127.0.0.1:8080/readyz && exit
wget -Yoff -qO- http://127.0.0.1:8080/healthz
later=false
for server in $ZOO_SERVERS; do
	if $later && ! nc -z -w 1 "${server%%:*}" 2181; then
		exit 0
	fi
	[[ $server != "$POD_NAME".* ]] || later=true
done
exit 1
