# shellcheck shell=bash disable=SC2034
# In the image, this comes before the scripts' own zkEnv.sh, whose variables name the official layout.
if [[ -f /opt/bitnami/zookeeper/conf/zoo.cfg && $ZOOCFGDIR == /conf && ${ZABRA_LAYOUT,,} != official ]]; then
	ZOOCFGDIR=/opt/bitnami/zookeeper/conf ZOO_LOG_DIR=/opt/bitnami/zookeeper/logs
fi

