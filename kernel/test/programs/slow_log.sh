# PHP-FPM's master traces a worker whose request is slow, and writes where it is.
mkdir -p /srv
cat >/srv/slow.php <<'PHP'
<?php
function wait_for_stock() { while (!filesize("/srv/slow.log")) { usleep(300000); clearstatcache(); } }
wait_for_stock();
echo "served\n";
PHP
cat >/srv/fpm.conf <<'CONF'
[global]
error_log = /srv/error.log
[www]
user = nobody
group = nogroup
listen = /srv/fpm.sock
pm = static
pm.max_children = 1
slowlog = /srv/slow.log
request_slowlog_timeout = 1s
CONF
php-fpm8.2 -n -y /srv/fpm.conf
SCRIPT_FILENAME=/srv/slow.php REQUEST_METHOD=GET timeout 30 cgi-fcgi -bind -connect /srv/fpm.sock
cat /srv/slow.log /srv/error.log
