import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;

/** Answers on a pool of threads. The path /child runs a process and the collector. */
public class Server {
  public static void main(String[] arguments) throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
    server.setExecutor(Executors.newFixedThreadPool(4));
    server.createContext("/", exchange -> {
      byte[] body = "from Java".getBytes();
      if (exchange.getRequestURI().getPath().equals("/child")) {
        body = new ProcessBuilder("echo", "from a child").start().getInputStream().readAllBytes();
        System.gc();
      }
      exchange.sendResponseHeaders(200, body.length);
      exchange.getResponseBody().write(body);
      exchange.close();
    });
    server.start();
  }
}
