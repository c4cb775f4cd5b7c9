# shellcheck shell=bash
# The container's command. Its argument is the id of pod 0.
ordinal=${POD_NAME##*-}
export ZOO_SERVER_ID=$((ordinal + $1))
myid=/bitnami/zookeeper/data/myid
if [[ -f $myid ]] && read -r id _ < <(tr -d '\r' <$myid; echo) && [[ $id != "$ZOO_SERVER_ID" ]]; then
	echo "zabra: the volume of $POD_NAME belongs to server $id, not $ZOO_SERVER_ID: set minServerId to the id of pod 0" >&2
	exit 1
fi

# A PEM key store is one file.
for side in client quorum; do
	[[ -f /certs/$side/tls.key ]] || continue
	store=/opt/bitnami/zookeeper/conf/$side.pem prefix=ZOO_TLS_${side^^}
	{ openssl pkey -in /certs/$side/tls.key && cat /certs/$side/tls.crt; } >$store
	export "${prefix}_KEYSTORE_FILE=$store" "${prefix}_TRUSTSTORE_FILE=/certs/$side/ca.crt" "${prefix}_TRUSTSTORE_TYPE=PEM"
	unset "${prefix}_KEYSTORE_PASSWORD_FILE" "${prefix}_TRUSTSTORE_PASSWORD_FILE"
done
exec /entrypoint.sh /run.sh
