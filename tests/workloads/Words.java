import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Everyday use of the standard library, for as many rounds as the argument says. */
public class Words {
    static final Pattern ENTRY = Pattern.compile("(\\d+)-(\\w+)");

    static int round(Random random) {
        List<String> words = new ArrayList<>();
        for (int i = 0; i < 500; i++) words.add(random.nextInt(1000) + "-k" + i);
        Collections.sort(words);
        TreeMap<String, Integer> counts = new TreeMap<>();
        for (String word : words) {
            Matcher matcher = ENTRY.matcher(word);
            if (matcher.find()) counts.merge(matcher.group(1), 1, Integer::sum);
        }
        return counts.size() + words.stream().collect(Collectors.groupingBy(String::length)).size();
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        long sum = 0;
        for (int left = Integer.parseInt(arguments[0]); left > 0; left--) sum += round(random);
        System.out.println(sum);
    }
}
