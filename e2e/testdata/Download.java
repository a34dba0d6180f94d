// Checks that its home and temporary directories are writable. Then prints the body at each URL,
// or why it cannot be had, with each of the two HTTP clients in the JDK.
import java.io.IOException;
import java.net.URI;
import java.net.http.*;

public class Download {
    public static void main(String[] urls) throws Exception {
        java.io.File.createTempFile("download", null);
        java.io.File.createTempFile("download", null, new java.io.File(System.getProperty("user.home")));
        for (String url : urls) {
            try {
                System.out.write(URI.create(url).toURL().openStream().readAllBytes());
                HttpRequest request = HttpRequest.newBuilder(URI.create(url)).build();
                System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            } catch (IOException e) {
                System.out.println(e);
            }
        }
    }
}
