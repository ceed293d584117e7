// Upload, optimise and predict with the JDK's own HTTP client, as it comes: java UseClient.java URL EXAMPLES
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

public class UseClient {
    static final HttpClient CLIENT = HttpClient.newHttpClient();

    static String post(String url, BodyPublisher body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url)).POST(body).build();
        var response = CLIENT.send(request, HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() >= 300) throw new IllegalStateException(response.body());
        return response.body();
    }

    // The JDK has no JSON parser; use Jackson or the like.
    static String field(String json, String name, String value) {
        return Pattern.compile("\"" + name + "\":(" + value + ")").matcher(json).results().findFirst().get().group(1);
    }

    public static void main(String[] arguments) throws Exception {
        var url = arguments[0];
        var examples = Path.of(arguments[1]);
        var dataset = post(url + "/v1/datasets", BodyPublishers.ofFile(examples.resolve("polymer.csv")));

        var request = Files.readString(examples.resolve("polymer.json"))
                .replaceFirst("\\{", "{\"dataset\":" + field(dataset, "id", "\"\\w+\"") + ",");
        var analysis = post(url + "/v1/analyses/optimize?wait=60", BodyPublishers.ofString(request));

        var model = field(analysis, "model_id", "\"\\w+\"").replace("\"", "");
        var points = "{\"points\":[" + field(analysis, "setting", "\\{[^}]*\\}") + "]}";
        var predictions = post(url + "/v1/models/" + model + "/predict", BodyPublishers.ofString(points));
        System.out.println("[" + analysis + "," + predictions + "]");
    }
}
