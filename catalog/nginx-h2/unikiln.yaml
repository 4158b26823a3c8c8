description: The distribution's nginx with one worker, serving a page of 612 bytes over HTTP/2 without TLS.
program: nginx
args: [-e, stderr, -c, /etc/nginx/nginx.conf]
files:
  - nginx.conf:/etc/nginx/nginx.conf
  - www:/srv/www
  - passwd:/etc/passwd
  - group:/etc/group
protocol: http2
port: 8080
expect: </html>
